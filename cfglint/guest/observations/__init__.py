"""What the dry run sees of a job, with a module for each subject. Rules ask for it with `Job.observed`."""

from ..wire import Message


class Observation(Message):
    pass
