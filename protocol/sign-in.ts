/** The code is in the fragment, which browsers send to no server. */
export function signInLink(url: string, code: string): string {
  return `${url}/#/sign-in/${code}`;
}
