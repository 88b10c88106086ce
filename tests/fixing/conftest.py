import sys

import pytest

from cfglint.fixing.files import fix_files
from cfglint.linter import Linter
from cfglint.options import Options


@pytest.fixture
def fix(project, warm_loader):
    """The text of the config after a fix, and the notes. Nothing else may change, and nor may a second fix."""

    def run(text, files=None, unsafe=False, name="config.py", **options):
        others = {project / other: content.encode() for other, content in (files or {}).items()}
        for path, content in {**others, project / name: text.encode()}.items():
            path.write_bytes(content)

        def fix_once():
            with Linter(Options(python=sys.executable, dry_run=False, **options)) as linter:
                return fix_files(linter, [name], unsafe, write=True)

        diff, notes = fix_once()
        assert diff == "" or fix_once()[0] == ""
        assert all(path.read_bytes() == content for path, content in others.items())
        assert set(project.iterdir()) == {project / "sample_configs", project / name, *others}
        return (project / name).read_bytes().decode(), "\n".join(notes)

    return run
