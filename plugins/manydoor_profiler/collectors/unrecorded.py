"""Names what a profile cannot show, so that a count of zero is never taken for proof."""

import sys
from types import ModuleType

from manydoor_profiler import Collector, Recording
from manydoor_profiler._recording import gaps
from manydoor_profiler._recording.sites import Sites

_MAX_NOTES = 10
_MYSQL = ("django.db.backends.mysql.base", "sqlalchemy.dialects.mysql")
_ORACLE = ("django.db.backends.oracle.base", "sqlalchemy.dialects.oracle")
_SQL_SERVER = ("mssql.base", "sqlalchemy.dialects.mssql")
_POSTGRESQL = ("sqlalchemy.dialects.postgresql",)
_DJANGO_MEMCACHED = ("django.core.cache.backends.memcached",)

#: Clients that have no collector, each with the modules of the recorded layers that may be what loaded it.
_LAYERS_OVER: dict[str, tuple[str, ...]] = {
    # SQL
    **dict.fromkeys(("MySQLdb", "mysql.connector", "mariadb", "aiomysql", "asyncmy"), _MYSQL),
    **dict.fromkeys(("oracledb", "cx_Oracle"), _ORACLE),
    **dict.fromkeys(("pyodbc", "pymssql", "aioodbc", "mssql_python"), _SQL_SERVER),
    **dict.fromkeys(("pg8000", "psycopg2cffi"), _POSTGRESQL),
    "duckdb": ("duckdb_engine",),
    **dict.fromkeys(("apsw", "pysqlite3", "sqlcipher3", "libsql", "adbc_driver_manager", "connectorx"), ()),
    # Other databases
    **dict.fromkeys(("pymongo", "cassandra", "neo4j", "clickhouse_driver", "couchbase", "ldap", "ldap3"), ()),
    # Caches
    **dict.fromkeys(("pymemcache", "pylibmc"), _DJANGO_MEMCACHED),
    **dict.fromkeys(("memcache", "bmemcached", "aiomcache", "valkey", "aioredis", "coredis", "glide"), ()),
    # HTTP, mail and remote calls
    **dict.fromkeys(("pycurl", "curl_cffi", "niquests", "geventhttpclient", "tornado.simple_httpclient"), ()),
    **dict.fromkeys(("grpc", "grpclib", "thrift", "paramiko", "asyncssh", "aiosmtplib"), ()),
    # Queues
    **dict.fromkeys(("kafka", "confluent_kafka", "aiokafka", "pika", "aio_pika", "nats", "pulsar"), ()),
    **dict.fromkeys(("kombu.transport.pyamqp", "paho.mqtt.client", "stomp", "zmq"), ()),
}


class Unrecorded(Collector):
    """Adds the `unrecorded` part: clients that are loaded and have no collector, and other known gaps."""

    def __init__(self) -> None:
        self._modules_seen = 0
        self._libraries: list[str] = []

    def finish(self, recording: Recording) -> None:
        """Add the part, unless there is nothing to say."""
        if (module_count := len(sys.modules)) != self._modules_seen:
            self._libraries = [name for name in _LAYERS_OVER if _is_unrecorded(name, recording.sites)]
            self._modules_seen = module_count  # Last, or another thread would trust an unfinished search.
        # Other collectors may have written notes of their own, which stay.
        written = recording.state.get(self, ())
        others = [
            note for note in recording.parts.get("unrecorded", {}).get("notes", ()) if note not in written
        ]
        own = [*gaps.of_process, *gaps.of_recording(recording).values()]
        recording.state[self] = own
        notes = list(dict.fromkeys([*others, *own]))[:_MAX_NOTES]
        if self._libraries or notes:
            recording.parts["unrecorded"] = {"libraries": self._libraries, "notes": notes}
        else:
            recording.parts.pop("unrecorded", None)


def _is_unrecorded(library: str, sites: Sites) -> bool:
    module = sys.modules.get(library)
    # PyMySQL can stand in for MySQLdb, and a project may have a module of such a name.
    if type(module) is not ModuleType or module.__name__ != library or _is_projects(module, sites):
        return False
    has_recorded_layer = any(layer in sys.modules for layer in _LAYERS_OVER[library])
    return not has_recorded_layer or _is_used_directly(library, sites)


def _is_projects(module: ModuleType, sites: Sites) -> bool:
    file = vars(module).get("__file__")
    return isinstance(file, str) and "site-packages" not in file and bool(sites.app_file(file))


def _is_used_directly(library: str, sites: Sites) -> bool:
    """Whether a module of the project has imported the library, or a function that connects with it."""
    package = sys.modules.get(library.partition(".")[0])
    connectors = [vars(sys.modules[library]).get(name) for name in ("connect", "Connection", "Client")]
    identities = {id(value) for value in (sys.modules[library], package, *connectors) if value is not None}
    return any(
        not identities.isdisjoint(map(id, list(vars(module).values())))
        for module in list(sys.modules.values())
        if type(module) is ModuleType and _is_projects(module, sites)
    )
