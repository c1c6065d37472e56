"""A visitor that uses Streamlit's WebSocket protocol without a browser."""

import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import urlencode

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.timing import generate_text, get_elapsed_ms
from ptrgen.data.examples import load_article_pairs
from scripts.browser import Server


def generate_article() -> str:
    return f"{generate_text(8)}. {random.choice(load_article_pairs())[0]}"


@dataclass
class Visitor:
    socket: ClientConnection
    page_name: str
    query: str
    session_id: str = ""
    text_widget_id: str = ""
    download_ids: dict[str, str] = field(default_factory=dict)  # by button label
    cached_hashes: set[str] = field(default_factory=set)

    async def run_page(self, text: str = "") -> float:
        """Run the page, with `text` typed in. Return the ms until all of it has arrived."""
        request, start_time = BackMsg(), time.perf_counter()
        request.rerun_script.page_name = self.page_name
        request.rerun_script.query_string = self.query
        request.rerun_script.cached_message_hashes.extend(self.cached_hashes)
        if text:
            request.rerun_script.widget_states.widgets.add(
                id=self.text_widget_id, string_value=text
            )
        await self.socket.send(request.SerializeToString())
        received_text = not text
        while not (reply := await self._receive()).HasField("script_finished"):
            self.session_id = reply.new_session.initialize.session_id or self.session_id
            element = reply.delta.new_element
            if element.HasField("exception") or 'role="alert"' in element.html.body:
                raise RuntimeError(f"The page shows an error: {element}")
            if reply.metadata.cacheable and element.bidi_component.id.endswith("unseen-code"):
                self.cached_hashes.add(reply.hash)  # as a browser does
            for widget in (element.text_input, element.text_area):
                self.text_widget_id = widget.id if widget.label == "Text" else self.text_widget_id
            if file_id := element.download_button.deferred_file_id:
                self.download_ids[element.download_button.label] = file_id
            if text and text.split()[0].encode() in element.bidi_component.bytes:
                received_text = True
        if not received_text:
            raise RuntimeError("The player's payload does not contain the submitted text.")
        return get_elapsed_ms(start_time)

    async def download(self, label: str) -> float:
        """Press the download button `label`. Return the ms until its file is ready."""
        request, start_time = BackMsg(), time.perf_counter()
        request.backend_operation_request.request_id = label
        request.backend_operation_request.session_id = self.session_id
        request.backend_operation_request.deferred_file.file_id = self.download_ids[label]
        await self.socket.send(request.SerializeToString())
        while not (reply := await self._receive()).HasField("backend_operation_response"):
            pass
        if error := reply.backend_operation_response.error_msg:
            raise RuntimeError(f"The download failed: {error}")
        return get_elapsed_ms(start_time)

    async def _receive(self) -> ForwardMsg:
        return ForwardMsg.FromString(await self.socket.recv(decode=False))


@asynccontextmanager
async def visit_page(server: Server, page_name: str, **query: str) -> AsyncIterator[Visitor]:
    address = server.address.replace("http", "ws") + "/_stcore/stream"
    async with connect(address, max_size=None, proxy=None) as socket:
        visitor = Visitor(socket, page_name, urlencode(query))
        try:
            await visitor.run_page()
            yield visitor
        except RuntimeError as error:  # the page redacts an exception, but the server logs it
            error.add_note(server.stdout_file.read_text("utf-8")[-8_000:])
            raise
