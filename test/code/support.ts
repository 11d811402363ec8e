import { needPrograms } from "../support/programs.ts";

const PYTHON = "/usr/lib/python3/dist-packages";

export const needKernels = () =>
  needPrograms({
    node: "nodejs",
    [`${PYTHON}/ipykernel`]: "python3-ipykernel",
    [`${PYTHON}/matplotlib`]: "python3-matplotlib",
    [`${PYTHON}/pandas`]: "python3-pandas",
  });
