"""A pass is remembered for as long as all that its dry run imported and opened stays the same."""

from pathlib import Path

from dryrun.jobs import statuses, with_hook

from cfglint.cluster.passes import has_passed, record_pass
from cfglint.options import Options


def test_a_pass_holds_until_something_that_it_used_changes(dry_run):
    used = {"projects/MY-NET/part.py": "", "tables/weights.txt": "1", "listed/one": ""}
    body = (
        "__import__('importlib').import_module('projects.MY-NET.part'); open('tables/weights.txt').read(); "
        "os.listdir('listed')"
    )
    config, files = with_hook(body)
    for name, text in {**used, "tables/unused.txt": ""}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    report, options = dry_run(config, files), Options()
    record_pass("dry-run-all", report, options)
    Path("slurm-1.out").touch()
    Path("tables/unused.txt").write_text("edited")
    assert has_passed("dry-run-all", options)

    (inputs,) = report.dry_run_inputs.values()
    assert any(file.endswith("mmengine/runner/loops.py") for file in inputs)
    for changed, edit in [
        ("part.py", "projects/MY-NET/part.py"),
        ("weights.txt", "tables/weights.txt"),
        ("listed", "listed/two"),
    ]:
        report.dry_run_inputs = {"config.py": {file: then for file, then in inputs.items() if file.endswith(changed)}}
        record_pass("dry-run-one", report, options)
        assert has_passed("dry-run-one", options)
        Path(edit).write_text("edited")
        assert not has_passed("dry-run-one", options), edit
    assert not has_passed("dry-run-all", options)


def test_a_failure_whose_finding_is_turned_off_is_not_remembered(dry_run):
    report = dry_run(*with_hook("1 / 0"), ignore=["dry-run-crash"])
    assert (report.exit_code, statuses(report)) == (0, ["failed"])
    assert "the rest of the dry run" in [skipped.what for skipped in report.skipped]
    record_pass("dry-run-failed", report, Options())
    assert not has_passed("dry-run-failed", Options())
