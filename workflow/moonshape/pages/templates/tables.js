// On a narrow screen a wide table's rows become cards, in which each cell carries its column's heading.
for (const table of document.querySelectorAll("table.wide")) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex];
}

// Paper has nothing to unfold.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
