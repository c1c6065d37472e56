"""Record the README's animation of the first screen: one frame for each step."""

from io import BytesIO

from PIL import Image

from scripts.browser import launch_chromium, serve_app, wait_for_page

_FRAME_DURATION_MS, _LOOP_COUNT = 1400, 3  # finite, for readers who prefer reduced motion

with serve_app() as address, launch_chromium() as browser:
    page = browser.new_page(viewport={"width": 1366, "height": 768}, reduced_motion="reduce")
    page.goto(f"{address}/?own=1&step=1")
    wait_for_page(page)
    page.wait_for_function("document.fonts.status === 'loaded'")
    frames, next_button = [], page.get_by_role("button", name="Next step")
    while next_button.get_attribute("aria-disabled") == "false":  # omits the <eos> step
        frames.append(Image.open(BytesIO(page.screenshot())).convert("RGB"))
        page.keyboard.press("ArrowRight")

first_frame, *other_frames = (frame.quantize(method=Image.Quantize.MAXCOVERAGE) for frame in frames)
first_frame.save(
    "docs/first-screen.gif",
    save_all=True,
    append_images=other_frames,
    duration=_FRAME_DURATION_MS,
    loop=_LOOP_COUNT,
)
