// Layout reads are queued until all panels have changed the DOM, so that a step needs one reflow.

const pendingReads: (() => unknown)[] = [];

export function queueLayoutRead(read: () => unknown): void {
  pendingReads.push(read);
}

export function flushLayoutReads(): void {
  for (const read of pendingReads.splice(0)) read();
}

/** Scroll `box`, and never the page, so that `node` is visible. */
export function queueScrollIntoView(box: Element, node: Element | undefined): void {
  queueLayoutRead(() => {
    if (!node || (box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth)) {
      return;
    }
    const outer = box.getBoundingClientRect();
    const inner = node.getBoundingClientRect();
    if (inner.top < outer.top + inner.height || inner.bottom > outer.bottom) {
      box.scrollTop += inner.top - outer.top - (outer.height - inner.height) / 2;
    }
    if (inner.left < outer.left || inner.right > outer.right) {
      box.scrollLeft += inner.left - outer.left - outer.width / 2;
    }
  });
}
