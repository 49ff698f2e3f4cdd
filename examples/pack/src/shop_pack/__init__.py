from gatewright.api import Registry, requires_api


@requires_api(1)
def register(registry: Registry) -> None:
    # By name, so that a part is imported only when a manifest uses it.
    registry.add_scorer("brief", "shop_pack.parts:brief")
    registry.add_adapter("faq", "shop_pack.parts:faq")
    registry.add_attachment("step-limit", "shop_pack.parts:StepLimit")
