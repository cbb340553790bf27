"""Planning, replay and peak memory, for each kind of plan."""

from .cases import CASES


class Plans:
    params = list(CASES)
    param_names = ["case"]

    def setup(self, name):
        self.case = CASES[name]
        self.inputs = self.case.views(*self.case.inputs())
        self.plan = self.case.plan(*self.inputs)
        self.dest = self.plan(*self.inputs)

    def time_planning(self, name):
        self.case.plan(*self.inputs)

    def time_replay(self, name):
        self.plan.execute(self.dest, *self.inputs)

    def peakmem_replay(self, name):
        self.plan.execute(self.dest, *self.inputs)
