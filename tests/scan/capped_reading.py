"""Readers under a cap on memory and time, for `Oracle`."""

import resource
import signal

from cfglint.model.sources import Source
from cfglint.scan.scanner import Scanner
from cfglint.system.store import Store


def defects(reader, path, options, memory, seconds):
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    signal.alarm(120)  # Waiting on a pipe takes no processor time.
    [kind] = [kind for kind in Source.__subclasses__() if kind.reader == reader]
    facts = Scanner(Store(False), 1).facts(kind(path, **options))
    signal.alarm(0)
    return " ".join(example for defect in facts.defects.values() for example in defect.examples)
