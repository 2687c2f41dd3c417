"""Watching a Python process of our own, and the programs that it starts."""

import os
import subprocess
import time

import psutil
from helpers import python_command


def wait_for(condition, process=None):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def descendants(process, *names):
    try:
        children = psutil.Process(process.pid).children(recursive=True)
        return [child for child in children if not names or child.name() in names]
    except psutil.Error:
        return []


def start(code, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.Popen(
        python_command(code),
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
