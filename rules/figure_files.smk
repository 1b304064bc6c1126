# What the rules of figures.smk read and write.


def shown_images(studies):
    """Those whose images may appear. A user's own may show patients, so they appear only on request."""
    names = [Path(name).parts[0] for name in studies]  # partial results are in a folder of their study
    images = {name: CONFIG.studies[name] for name in names if name in CONFIG.named(ImageStudy)}
    return [name for name, s in images.items() if (s.dataset if s.show_samples is None else s.show_samples)]


def figure_sources(studies):
    zoos = [name for name in studies if name not in CONFIG.named(AccuraciesStudy)]
    return {
        "summaries": expand("results/{study}/summary.json", study=studies),
        "tables": expand("results/{study}/accuracy.parquet", study=studies),
        "zoos": expand("results/{study}/predictions.npz", study=zoos),
    }


def reported(path, caption, label, category="{study}", **keys):
    caption = f"../workflow/report/{caption}.rst"
    return report(path, caption=caption, category=category, labels={"figure": label}, **keys)


def study_figures(*kinds):
    """These kinds stand in figures/. Which others the data allows is known only later: they go in details/."""
    folder = "results/{study}/figures"
    return {
        "pngs": [reported(f"{folder}/{kind}.png", f"figures/{kind}", kind) for kind in kinds],
        "pdfs": [f"{folder}/{kind}.pdf" for kind in kinds],
        "details": reported(directory(f"{folder}/details"), "any-figure", "{kind}", patterns=["{kind}.png"]),
    }
