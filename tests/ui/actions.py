"""Actions and queries on a Streamlit `AppTest`."""

import json
import re
from html import unescape

from ptrgen.core.paths import APP_ROOT


def get_view(app):
    return app.session_state.view


def read_html(app, class_name=""):
    """Return the text of the page's HTML elements that have `class_name`."""
    bodies = (element.value for element in app.html if not element.value.startswith("<style"))
    markup = " ".join(body for body in bodies if class_name in body.partition(">")[0])
    return " ".join(unescape(re.sub("<.*?>", " ", markup)).split())


def read_alerts(app):
    return read_html(app, "ptrgen-message")


def click_button(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def navigate_to(app, page_name):
    app.query_params = {}  # as the menu does
    return app.switch_page(str(APP_ROOT / "pages" / f"{page_name}.py")).run()


def read_player_data(app):
    """Return the payload that the page sends to its player."""
    (player,) = (e for e in app.get("bidi_component") if e.proto.component_name == "ptrgen_mount")
    return json.loads(player.proto.bytes)["player"]
