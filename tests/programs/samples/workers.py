"""A pool of processes, a manager, an event loop and subprocesses, with sockets that are open and not connected."""
import asyncio
import getpass
import multiprocessing
import socket
import subprocess

from steps import steps


def square(number):
    return number * number


async def reverse(text):
    child = await asyncio.create_subprocess_exec("tac", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    return (await child.communicate(text))[0]


if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    with context.Pool(2) as pool, context.Manager() as manager, asyncio.Runner() as runner:
        squares, total = manager.dict(), context.Value("q")
        unused, datagrams = socket.socket(), socket.socket(type=socket.SOCK_DGRAM)
        for step in steps():
            squares[step % 5] = sum(pool.map(square, range(step, step + 20)))
            with total.get_lock():
                total.value += sum(squares.values())
            lines = subprocess.check_output(["seq", str(step), str(step + 2)])
            datagrams.getsockname(), unused.getsockname()
            print(step, total.value, runner.run(reverse(lines)), getpass.getuser())
