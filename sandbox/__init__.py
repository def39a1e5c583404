"""The worker that runs inside a sandbox. Standard library only; Python 3.9 and later.

    supervisor (worker.py) ──forks──► judge, one a job (judge.py)
          │                             │ calls, over a socket
          └──► fork server ──forks──► candidate, one a program (candidate.py)

The fork servers start before any job is read, so a candidate's memory has never held a test.
"""
