// Builds elements without parsing any text as HTML.

export function byId<Found extends Element = HTMLElement>(id: string): Found {
  return document.querySelector(`#${id}`) as Found;
}

type Child = Element | string;

/** Strings become text nodes, so nothing from the house or the link is ever read as markup. */
export function html(tag: string, className: string, ...children: Child[]): HTMLElement {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

export function svg(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: Child[]
): SVGElement {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function show(id: string, text?: string): void {
  byId(id).hidden = false;
  if (text !== undefined) byId(id).textContent = text;
}
