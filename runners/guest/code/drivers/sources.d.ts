// The drivers run on the image's own programs, so the guest holds them as text.
declare module "*.py" {
  const source: string;
  export default source;
}

declare module "*.cjs" {
  const source: string;
  export default source;
}
