function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

/**
 * xterm writes style elements and style attributes, which the page's policy refuses, and its `documentOverride` misses
 * both its scrollbar and its cells. Until the signal aborts, their text goes to the CSS object model instead, which
 * only a script can reach. A nonce would not do, since it does not cover attributes.
 */
export function adoptStyles(signal: AbortSignal): void {
  const sheets: CSSStyleSheet[] = [];
  const create = document.createElement.bind(document);

  function createElement(tag: string, options?: ElementCreationOptions): HTMLElement {
    const element = create(tag === "style" ? "template" : tag, options);
    if (tag === "span") element.setAttribute = setAttribute;
    if (tag !== "style") return element;
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets.push(sheet);
    return Object.defineProperty(element, "textContent", { set: (text: string) => sheet.replaceSync(text) });
  }

  Object.assign(document, { createElement });
  signal.addEventListener("abort", () => {
    Reflect.deleteProperty(document, "createElement");
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
  });
}
