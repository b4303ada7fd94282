"""Runs a call in a forked child, which is killed at a chosen point in its database work."""

import itertools
import os
import signal
import sqlite3
import traceback

import psycopg

_SQLITE_INSTRUCTIONS = 2000  # So that a long statement, such as VACUUM, is also killed midway.


def run_and_kill(call, *, at):
    """The child dies at its `at`th step or, failing that, as soon as the call has returned.

    Gives the number of steps that the call took, or None if it did not return.
    """
    ours, theirs = os.pipe()
    if not (child := os.fork()):
        try:
            steps = itertools.count()
            _before_each_step(lambda *_: _die() if next(steps) == at else None)
            call()
            os.write(theirs, b"%d" % next(steps))
        except BaseException:  # noqa: BLE001 - The parent reports it.
            os.write(theirs, traceback.format_exc().encode()[-4000:])
        finally:
            _die()
    os.close(theirs)
    with os.fdopen(ours, "rb") as pipe:
        report = pipe.read().decode()
    os.waitpid(child, 0)
    assert report.isdigit() or not report, report
    return int(report) if report else None


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _before_each_step(step):
    connect, execute = sqlite3.connect, psycopg.Cursor.execute

    def watched_connect(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(step)
        connection.set_progress_handler(step, _SQLITE_INSTRUCTIONS)
        return connection

    def watched_execute(*arguments, **options):
        step()
        return execute(*arguments, **options)

    sqlite3.connect, psycopg.Cursor.execute = watched_connect, watched_execute
