"""Keel, the host-side core of an ML framework, over its C ABI."""

from keel import allocator as allocator
from keel import device as device
from keel import graph as graph
from keel import topology as topology
from keel._native import Error as Error
from keel._native import Status as Status
from keel._native import __version__ as __version__
from keel.config import Config as Config
from keel.config import unset as unset
from keel.parallel import Schedule as Schedule
from keel.parallel import Task as Task
from keel.parallel import launch as launch
from keel.parallel import parallel_for as parallel_for
from keel.parallel import parallel_for_tiles as parallel_for_tiles
from keel.parallel import parallel_reduce as parallel_reduce
from keel.pool import Placement as Placement
from keel.pool import Pool as Pool
from keel.pool import WaitPolicy as WaitPolicy
from keel.pool import configure as configure
from keel.pool import describe as describe
from keel.pool import num_threads as num_threads
from keel.pool import reset as reset
from keel.pool import set_thread_limit as set_thread_limit
from keel.pool import thread_limit as thread_limit
