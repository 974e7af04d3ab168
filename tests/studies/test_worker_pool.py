import subprocess
import sys

from nnrun.studies.pool import Pool

# Takes as many bytes as each line asks for, and keeps them.
HOARDER = "import sys\nkept = []\nfor n in sys.stdin: kept.append(b'x' * int(n)); print(flush=True)"


class LeakyEngine:
    process = None

    @property
    def pid(self):
        return self.process and self.process.pid

    def start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = self.process or subprocess.Popen([sys.executable, "-c", HOARDER], **pipes)

    def close(self):
        if self.process:
            self.process.communicate()
            self.process = None

    def call(self, task, size, on_event):
        print(size, file=self.process.stdin, flush=True)
        self.process.stdout.readline()
        return self.pid


def test_an_engine_is_replaced_only_once_it_has_grown():
    engine = LeakyEngine()
    with Pool(1, engine) as pool:
        pids = [
            pool.submit(lambda worker, size=size: worker.call("leak", size)).result()
            for size in (1, 1, 250_000_000, 1)
        ]
    engine.close()
    assert pids[0] == pids[1] == pids[2] != pids[3]
