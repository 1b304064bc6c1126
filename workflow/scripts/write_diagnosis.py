from moonshape.analysis.results import load_study
from moonshape.base.step import step
from moonshape.formats.found_groups import REPORT
from moonshape.formats.subset import SAMPLES
from moonshape.pages.study import write_page

with step() as job:
    results, trained = load_study(job.folder), job.settings["trained"]
    if trained and (home := results.home):
        # SAMPLES holds a hash of each image, or of the table, that the page may show.
        job.reads([home / "subset" / SAMPLES, *[home / REPORT] * bool(results.summary["search"])])
    write_page(results, job.output[0], trained, job.settings["show_rows"])
