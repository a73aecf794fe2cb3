"""Keel, the host-side core of an ML framework, over its C ABI."""

from keel import device as device
from keel import topology as topology
from keel._native import Error as Error
from keel._native import Status as Status
from keel._native import __version__ as __version__
from keel.config import Config as Config
from keel.config import unset as unset
