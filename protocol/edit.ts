/** An edited file is held in the guest's memory, before and after. */
export const EDITED_FILE_BYTES = 4 * 2 ** 20;

export interface FileEdit {
  /** An edit that is sent again under the same id has the effect of one. */
  changeId: string;
  path: string;
  oldText: string;
  newText: string;
  replaceAll: boolean;
}

export interface Edited {
  replaced: number;
}

/** The guest makes an edit, because only there can nothing come between the last look at the file and its replacement. */
export interface EditMethods<Where = object> {
  "files.edit": { params: FileEdit & Where; result: Edited };
}
