"""Asks a real framework many questions in one process, since importing it costs seconds.

    with Oracle(mm3, Path(__file__).with_name("real_datasets.py")) as real:
        counts = real.ask("label_counts", config="config.py")

The script is run by the framework's interpreter. Its functions take and return plain JSON, in the caller's folder.
"""

import json
import os
import runpy
import subprocess
import sys
import traceback
from collections import Counter
from pathlib import Path


class FrameworkError(Exception):
    """What the framework raised, with its traceback."""


class Oracle:
    def __init__(self, python, script):
        command = [python, __file__, script]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.communicate()

    def ask(self, function, **arguments):
        print(json.dumps([os.getcwd(), function, arguments]), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, "the framework's process ended; see its stderr"
        result, error = json.loads(line)
        if error:
            raise FrameworkError(error)
        return result


def job_of(config, python=sys.executable):
    """The `Job` that cfglint makes of a config, with its data read. Use the `warm_loader` fixture to make it quick."""
    from cfglint.linter import Linter
    from cfglint.options import Options

    jobs = []
    with Linter(Options(python=python, dry_run=False)) as linter:
        report = linter.check([str(config)], on_job=jobs.append)
    assert jobs, report.findings
    _assert_table_agrees(jobs[0])
    return jobs[0]


def _assert_table_agrees(job):
    """Whatever a test then shows of the job's labels holds for `cfglint labels` too."""
    from cfglint.analysis.label_table import label_table

    table = label_table(job)
    for split in table.splits if table else ():
        own = [labels for dataset, _, labels in job.labelled() if dataset.split == split]
        rows = [row for row in table.rows if row.counts.get(split)]
        shown = sum((Counter({row.label: row.counts[split]}) for row in rows if row.kind == "class"), Counter())
        assert shown == sum((Counter(labels.counts()) for labels in own), Counter())
        assert sum(row.counts[split] for row in rows) == sum(labels.facts.total() for labels in own)


def _serve(script):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.path[0] = str(Path(script).parent)
    functions = runpy.run_path(script)
    for line in sys.stdin:
        folder, function, arguments = json.loads(line)
        os.chdir(folder)
        try:
            answer = json.dumps([functions[function](**arguments), None])
        except Exception:
            answer = json.dumps([None, traceback.format_exc()])
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1])
