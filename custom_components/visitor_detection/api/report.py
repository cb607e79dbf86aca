"""Build the care report for the `get_report` action and the HTTP view."""

from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from aiohttp import hdrs, web
from homeassistant.auth.permissions.const import POLICY_READ
from homeassistant.components.http.auth import SIGN_QUERY_PARAM
from homeassistant.components.http.const import KEY_HASS_USER
from homeassistant.core import HomeAssistant
from homeassistant.exceptions import ServiceValidationError, Unauthorized
from homeassistant.helpers import config_validation as cv
from homeassistant.helpers.http import KEY_AUTHENTICATED, KEY_HASS, HomeAssistantView
from homeassistant.helpers.service import async_get_device_and_config_entry
import probatio

from ..const import DOMAIN
from ..coordinator import VisitorConfigEntry
from ..engine.reporting.catalog import MessageCatalog
from ..engine.reporting.csv_report import CSV_ENCODING, render_csv
from ..engine.reporting.html_report import render_expired_page, render_html
from ..engine.reporting.report import PeriodError, build_report, resolve_period
from ..engine.units import JsonObject
from ..permissions import ReadPermissions, async_get_read_permissions, async_has_permission
from ..runtime.audit import async_get_user_names
from ..runtime.clock import get_timestamp, to_timestamp
from ..runtime.manager import Manager
from ..runtime.worker import iterate_cooperatively
from .panel import PANEL_URL_PATH


async def async_build_report(
    hass: HomeAssistant,
    manager: Manager,
    request_data: Mapping[str, Any],
    catalog: MessageCatalog,
    permissions: ReadPermissions,
) -> JsonObject:
    """Return the report for the optional `start` and `end` in `request_data`.

    Raises ServiceValidationError if the period is invalid.
    """
    start, end = (
        to_timestamp(request_data[key]) if key in request_data else None for key in ("start", "end")
    )
    current_time = get_timestamp()
    try:
        period = resolve_period(start, end, current_time, manager.layout.time_zone)
    except PeriodError as err:
        raise ServiceValidationError(translation_domain=DOMAIN, translation_key=str(err)) from err
    serializer = replace(
        manager.create_serializer().with_permissions(permissions).records,
        catalog=catalog,
        user_names=await async_get_user_names(hass),
    )
    return await manager.async_read(
        lambda _: build_report(
            serializer, period, current_time, iterate_cooperatively, permissions.device_names
        )
    )


_QUERY_SCHEMA = probatio.Schema(
    {
        probatio.Optional("start"): cv.datetime,
        probatio.Optional("end"): cv.datetime,
    },
    extra=probatio.REMOVE_EXTRA,
)
_PRIVACY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
}


def _get_catalog(hass: HomeAssistant, request: web.Request) -> MessageCatalog:
    return MessageCatalog.for_language(request.query.get("language", hass.config.language))


async def _async_reject_request(hass: HomeAssistant, request: web.Request) -> web.Response:
    """Return the page for an expired link. Raises HTTPUnauthorized for any other request."""
    if SIGN_QUERY_PARAM not in request.query or hdrs.AUTHORIZATION in request.headers:
        raise web.HTTPUnauthorized
    page = await hass.async_add_executor_job(
        render_expired_page, _get_catalog(hass, request), f"/{PANEL_URL_PATH}"
    )
    return web.Response(
        text=page, status=HTTPStatus.FORBIDDEN, content_type="text/html", headers=_PRIVACY_HEADERS
    )


class ReportView(HomeAssistantView):
    """The report's endpoint. Browsers authenticate with a signed path."""

    url = f"/api/{DOMAIN}/report/{{device_id}}.{{kind:html|csv}}"
    name = f"api:{DOMAIN}:report"
    # `get` checks the authentication, so that an expired link does not count as a failed login.
    requires_auth = False

    async def get(self, request: web.Request, device_id: str, kind: str) -> web.Response:
        """Return the report of the dwelling `device_id` in the format `kind`."""
        hass: HomeAssistant = request.app[KEY_HASS]
        if not request.get(KEY_AUTHENTICATED):
            return await _async_reject_request(hass, request)
        user = request[KEY_HASS_USER]
        entry: VisitorConfigEntry
        try:
            device, entry = async_get_device_and_config_entry(hass, DOMAIN, device_id)
        except ServiceValidationError as err:
            return self.json_message(str(err), HTTPStatus.NOT_FOUND)
        permissions = async_get_read_permissions(hass, user, entry)
        if not (
            async_has_permission(hass, user, entry, POLICY_READ) and permissions.planned_visits
        ):
            raise Unauthorized(permission=POLICY_READ)
        try:
            query = _QUERY_SCHEMA(dict(request.query))
            catalog = _get_catalog(hass, request)
            report = await async_build_report(
                hass, entry.runtime_data.manager, query, catalog, permissions
            )
        except (probatio.Invalid, ServiceValidationError) as err:
            return self.json_message(str(err), HTTPStatus.BAD_REQUEST)

        def render_body() -> bytes:
            if kind == "csv":
                return render_csv(report, catalog, iterate_cooperatively).encode(
                    CSV_ENCODING, "replace"
                )
            dwelling_name = device.name_by_user or entry.title
            page = render_html(
                report, catalog, dwelling_name, hass.config.time_zone, iterate_cooperatively
            )
            return page.encode(errors="replace")

        body = await hass.async_add_executor_job(render_body)
        response = web.Response(
            body=body, content_type=f"text/{kind}", charset="utf-8", headers=_PRIVACY_HEADERS
        )
        if kind == "csv":
            file_name = f"visits-{report['start'][:10]}.csv"
            response.headers[hdrs.CONTENT_DISPOSITION] = f'attachment; filename="{file_name}"'
        return response
