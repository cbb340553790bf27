"""Threads must not turn against a replay when other processes want the cores."""

import subprocess
import sys
import time

import numpy as np

import erased as er

ROUNDS = 5
ROUND_SECONDS = 0.2


class BusyCores:
    params = (["spinning", "replaying"], [2**14, 2**17, 2**20, 2**23])
    param_names = ["others", "elements"]

    def setup(self, others, elements):
        self.x = np.ones(elements, "f4")
        self.plan, self.dest = er.FusedPlan([("exp", 0)], self.x), self.x.copy()
        cores = er.get_num_threads()
        count, call = (
            (cores, "pass") if others == "spinning" else (cores - 1, "er.ops.exp(x, out=y)")
        )
        code = (
            f"import numpy, erased as er; x, y = numpy.ones((2, {elements}), 'f4')\n"
            f"print(flush=True)\nwhile True: {call}"
        )
        self.others = [
            subprocess.Popen([sys.executable, "-P", "-c", code], stdout=subprocess.PIPE)
            for _ in range(count)
        ]
        for other in self.others:
            other.stdout.readline()

    def teardown(self, others, elements):
        for other in self.others:
            other.kill()
            other.wait()

    def replays(self, ctx):
        count, deadline = 0, time.perf_counter() + ROUND_SECONDS
        while time.perf_counter() < deadline:
            self.plan.execute(self.dest, self.x, ctx=ctx)
            count += 1
        return count

    def track_threaded_time_over_serial(self, others, elements):
        """Of means, since a best time would hide every wait."""
        rounds = [
            (self.replays(er.ExecContext.serial()), self.replays(None)) for _ in range(ROUNDS)
        ]
        serial, threaded = np.sum(rounds, 0)
        return float(serial / threaded)

    track_threaded_time_over_serial.unit = "ratio"
