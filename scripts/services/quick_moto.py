"""moto's server, with a resource's tags looked up directly. moto scans all tags, so 1,000 instances take minutes."""

from types import SimpleNamespace
from typing import Any

from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.models.tags import TagBackend
from moto.server import main


def own_tags(resource: Any) -> Any:
    only_its_own: Any = SimpleNamespace(tags={resource.id: resource.ec2_backend.tags.get(resource.id, {})})
    return TagBackend.describe_tags(only_its_own)


resource_class: Any = TaggedEC2Resource
resource_class.get_tags = own_tags
main()
