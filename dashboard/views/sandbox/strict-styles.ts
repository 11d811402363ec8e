/**
 * xterm writes style elements and style attributes, which the page's policy refuses. The elements made here pass the
 * same text to the CSS object model instead, which only a script can reach.
 */
export class StrictStyles {
  readonly #sheets: CSSStyleSheet[] = [];

  /** For xterm's `documentOverride`. */
  readonly document = new Proxy(document, {
    get: (target, name) => {
      const value = name === "createElement" ? this.#create : Reflect.get(target, name);
      return typeof value === "function" ? value.bind(target) : value;
    },
  });

  /** xterm's scrollbar ignores the override, and takes its style element from the real document while it opens. */
  during(open: () => void): void {
    Object.assign(document, { createElement: this.#create });
    try {
      open();
    } finally {
      Reflect.deleteProperty(document, "createElement");
    }
  }

  remove(): void {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !this.#sheets.includes(sheet));
  }

  readonly #create = (tag: string): HTMLElement => {
    const element = Document.prototype.createElement.call(document, tag === "style" ? "template" : tag);
    if (tag === "style") {
      const sheet = new CSSStyleSheet();
      this.#sheets.push(sheet);
      document.adoptedStyleSheets.push(sheet);
      Object.defineProperty(element, "textContent", { set: (text: string) => sheet.replaceSync(text) });
    } else if (tag === "span") {
      element.setAttribute = setAttribute;
    }
    return element;
  };
}

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}
