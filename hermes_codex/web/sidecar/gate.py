"""Decides who a caller is. Only a token and the connection's own address count; forwarding headers never do."""

from __future__ import annotations

from hermes_codex.a2a import reading
from hermes_codex.a2a.audience import Audience
from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.web.auth import is_one_of
from hermes_codex.web.http.messages import Refusal, Request, error_response
from hermes_codex.web.sidecar.config import TENANT, TENANT_RULE, Config
from hermes_codex.web.sidecar.limits import CallerLimits

SHARED_OWNER = "sidecar"
TENANT_HEADER = "X-Tenant-ID"  # 0.3 has no field for it


class Gate:
    def __init__(self, config: Config, limits: CallerLimits) -> None:
        self._config, self._limits = config, limits

    def anyone(self, request: Request) -> None:
        self._limits.count_request(self.caller(request))

    def token_holder(self, request: Request) -> None:
        self.anyone(request)
        if self._config.tokens and self._bound_tenant(request) is None:
            advice = "Send the header Authorization: Bearer TOKEN, with the token that the operator gave you."
            raise Refusal(error_response(401, "unauthorized", f"The token is missing or wrong. {advice}"))

    def caller(self, request: Request) -> str:
        """Return whose allowance a request uses. A tenant that is only claimed gets none, as anyone can invent one."""
        tenant = self._bound_tenant(request)
        if tenant is None and self._config.tokens:
            return f"stranger at {request.peer}"
        return f"tenant {tenant}" if tenant else f"caller at {request.peer}"

    def guest(self, request: Request, params: Json) -> Audience:
        config = self._config
        owner = f"tenant:{self._tenant(request, params)}" if config.tenant_mode else SHARED_OWNER
        return Audience(owner, config.reasoning, config.push_allow)

    def _tenant(self, request: Request, params: Json) -> str:
        claimed = {reading.name_field(params, "tenant"), request.header(TENANT_HEADER)} - {""}
        if bound := self._bound_tenant(request):
            if claimed - {bound}:
                raise Refusal(error_response(403, "forbidden", f'This token is for the tenant "{bound}" alone.'))
            return bound
        if len(claimed) != 1:
            raise InvalidParams(f'Name one tenant: in "tenant", or in the header {TENANT_HEADER}. Nothing was done.')
        if not TENANT.fullmatch(tenant := claimed.pop()):
            raise InvalidParams(f"A tenant's name is {TENANT_RULE}.")
        return tenant

    def _bound_tenant(self, request: Request) -> str | None:
        """Return the tenant of the request's token: "" if it is bound to none, and None if the token is wrong."""
        tenants = [tenant for token, tenant in self._config.tokens.items() if is_one_of(request.bearer, [token])]
        return tenants[0] if tenants else None
