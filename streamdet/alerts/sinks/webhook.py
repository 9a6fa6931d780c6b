"""Each alert message is posted as it stands in the topic, in order."""

from streamdet.alerts.sinks.endpoint import Endpoint
from streamdet.alerts.sinks.sink import Sink
from streamdet.config.secret_files import read_secret
from streamdet.config.sinks import WebhookConfig, is_http_url
from streamdet.errors import UserError
from streamdet.times import SECOND

_ROUND = 2 * SECOND  # then progress is committed, so that a crash repeats little


class WebhookSink(Sink):
    name = "webhook"

    def __init__(self, config: WebhookConfig, max_age: int) -> None:
        super().__init__(config, max_age)
        url = read_secret(config.url, config.url_file)
        if not is_http_url(url):
            raise UserError("webhook: the URL must be an address such as https://example.org/hook")
        self._endpoint = Endpoint(self.name, url, config)

    async def _send(self) -> bool:
        deadline = self.clock() + _ROUND
        while self._queue and self.clock() < deadline:
            message = self._queue[0]
            outcome = await self._post(self._endpoint, message.value)
            if outcome == "failed":
                return False
            self._settle(message, outcome)
        return True
