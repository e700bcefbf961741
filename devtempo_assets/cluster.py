"""Run steps on Celery workers. It needs the extra `cluster`."""

import os
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dagster as dg
from celery import signals
from celery.worker import state
from dagster_celery import celery_executor
from dagster_celery.executor import CeleryExecutor
from dagster_celery.make_app import make_app
from dagster_celery.tasks import create_task
from kombu.exceptions import OperationalError
from redis import RedisError

from devtempo_assets.sheets.facility import Cluster
from devtempo_models.errors import StoredDataError

CPU_QUEUE, GPU_QUEUE = "dagster", "gpu"


def _options(cluster: Cluster) -> dict[str, Any]:
    # A step leaves the queue only once it is done, so that of a lost worker goes to another.
    leases = {"task_acks_late": True, "broker_transport_options": {"visibility_timeout": cluster.lost_after_s}}
    return {"broker": cluster.broker, "backend": cluster.broker, "config_source": leases}


def executor(cluster: Cluster) -> dg.ExecutorDefinition:
    return celery_executor.configured(_options(cluster))


def _app(cluster: Cluster) -> Any:
    return make_app(CeleryExecutor.for_cli(**_options(cluster)).app_args())  # type: ignore[no-untyped-call]


def unserved_queues(cluster: Cluster) -> list[str]:
    """Those that no worker answers for."""
    try:
        with _app(cluster) as app:
            app.connection().ensure_connection(max_retries=0).release()
            served = {
                own["name"]
                for queues in (app.control.inspect(timeout=2).active_queues() or {}).values()
                for own in queues
            }
    except (OperationalError, RedisError) as error:
        raise StoredDataError(f"Redis says: {error}") from None
    return [queue for queue in (CPU_QUEUE, *[GPU_QUEUE] * cluster.gpu_queue) if queue not in served]


def work(cluster: Cluster, queues: Sequence[str]) -> None:
    """One step at a time, since each uses every core."""
    create_task(app := _app(cluster))  # type: ignore[no-untyped-call]
    keeper = threading.Thread(target=_keep_leases, args=(app, cluster.lost_after_s / 5), daemon=True)
    signals.worker_ready.connect(lambda **_: keeper.start(), weak=False)
    name = f"{os.getpid()}@{socket.gethostname()}"
    options = ["--concurrency=1", "--without-mingle", "--without-gossip", "--loglevel=WARNING"]
    app.worker_main(["worker", f"--hostname={name}", f"--queues={','.join(queues)}", *options])


def _keep_leases(app: Any, every_s: float) -> None:
    """Celery gives a step to another worker after a fixed time, however long it takes. So each worker renews the time
    of its own steps, and puts back those of workers that have stopped doing so.
    """
    while True:
        with suppress(OperationalError, RedisError), app.connection() as connection:
            channel = connection.default_channel
            for request in list(state.reserved_requests):
                channel.client.zadd(channel.unacked_index_key, {request.message.delivery_tag: time.time()}, xx=True)
            channel.qos.restore_visible(interval=1)
        time.sleep(every_s)
