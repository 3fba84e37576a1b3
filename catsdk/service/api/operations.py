"""What load balancers and monitors ask."""

from fastapi.responses import PlainTextResponse

from catsdk.schema import Schema
from catsdk.service.guard import Call, guarded_router
from catsdk.service.telemetry import metrics_text

router = guarded_router(tags=["operations"])
monitoring = guarded_router("monitor", tags=["operations"])


class Status(Schema):
    status: str = "ok"


@router.get("/health")
async def health() -> Status:
    """The process answers, whatever the state of the database."""
    return Status()


@router.get("/ready")
async def ready(call: Call) -> Status:
    """The database answers too."""
    await call.service.run(call.service.store.ping)
    return Status()


@monitoring.get("/metrics", response_class=PlainTextResponse, response_model=None)
async def metrics(call: Call) -> PlainTextResponse:
    """Prometheus metrics, summed over this host's workers."""
    text = await call.service.run(metrics_text)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
