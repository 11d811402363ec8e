import { SandplaneError } from "../../../protocol/errors.ts";
import { matchesImage, SYSTEM_IMAGE } from "../../../protocol/images.ts";
import type { Backend, BackendContext, Image } from "../backend.ts";

/** An image's reference is written in full, and a template's name is not. */
export function templateOf(reference: string): string {
  return reference.replace(/^docker\.io\/(library\/)?/, "").replace(/:latest$/, "");
}

/** Images that only name a template, so nothing is pulled. `system` stands for the default one. */
export function openTemplates({
  settings,
  systemImage,
}: BackendContext): NonNullable<Backend["images"]> & { nameOf(image: Image): string } {
  const { allowed } = settings.images;
  const get = (id: string): Image => (id === systemImage.id ? systemImage : { id, root: "", shared: [], env: {} });
  return {
    get,
    offers: () => ({ defaultImage: SYSTEM_IMAGE, images: [...new Set([SYSTEM_IMAGE, ...allowed])] }),
    async resolve({ reference }) {
      if (reference === SYSTEM_IMAGE) return systemImage;
      if (allowed.some((pattern) => matchesImage(pattern, reference)))
        return get(Buffer.from(templateOf(reference)).toString("hex"));
      throw new SandplaneError("forbidden", `the runner's images.allowed does not list ${reference}`);
    },
    nameOf: ({ id }) => (id === systemImage.id ? settings.e2b.template : Buffer.from(id, "hex").toString()),
  };
}
