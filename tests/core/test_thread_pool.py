"""The pool wakes one thread at a time, which must neither strand a job nor pass its bound."""

import asyncio
import random
import threading

from manydoor._runtime.threads import Threads


def test_short_jobs_get_past_hung_ones_on_no_more_threads_than_allowed():
    pool, shuffle, used = Threads(8, queue_seconds=30), random.Random(0).shuffle, set()

    def job(gate):
        used.add(threading.current_thread())
        return gate is None or gate.wait(30)

    async def burst():
        gate = threading.Event()
        gates = [gate] * 7 + [None] * 30
        shuffle(gates)
        tasks = [asyncio.create_task(pool.run(job, one)) for one in gates]
        await asyncio.wait_for(
            asyncio.gather(*(t for t, one in zip(tasks, gates, strict=True) if not one)), 20
        )
        gate.set()
        assert all(await asyncio.gather(*tasks))

    for _ in range(100):
        asyncio.run(burst())
    pool.close()
    assert len(used) <= 8
    assert pool.busy == 0


def test_calls_one_after_another_stay_on_one_thread():
    async def main():
        pool = Threads(8, queue_seconds=30)
        used = {await pool.run(threading.get_ident) for _ in range(200)}
        pool.close()
        return used

    assert len(asyncio.run(main())) == 1


def test_a_job_that_raises_takes_its_thread_locals_with_it():
    local = threading.local()

    def spoil():
        local.session = "broken"
        raise OSError

    async def main():
        pool = Threads(1, queue_seconds=30)
        jobs = [pool.run(job) for _ in range(50) for job in (spoil, lambda: vars(local).copy())]
        outcomes = await asyncio.gather(*jobs, return_exceptions=True)
        pool.close()
        return outcomes

    assert asyncio.run(main())[1::2] == [{}] * 50
