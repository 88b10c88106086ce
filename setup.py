"""What pyproject.toml can't express: `rules/` installs as `cfglint_rules`, and the C kernel is optional."""

from glob import glob

from setuptools import Extension, find_packages, setup

KERNEL = Extension(
    "cfglint.system._kernels",
    sorted(glob("cfglint/system/kernel/*.c")),
    depends=sorted(glob("cfglint/system/kernel/*.h")),
    extra_compile_args=["-O3"],
    optional=True,
)

setup(
    packages=[
        *find_packages(include=["cfglint", "cfglint.*"]),
        "cfglint_rules",
        *(f"cfglint_rules.{name}" for name in find_packages("rules")),
    ],
    package_dir={"cfglint": "cfglint", "cfglint_rules": "rules"},
    package_data={
        "cfglint": ["py.typed"],
        "cfglint.cluster": ["templates/*.py", "templates/*.lua"],
        "cfglint.report.html": ["templates/*"],
        "cfglint.source": ["catalogue/*.json.gz", "catalogue/*.fingerprints", "catalogue/eras.json"],
    },
    include_package_data=False,
    ext_modules=[KERNEL],
)
