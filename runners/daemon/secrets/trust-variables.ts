/** Each names a file that takes the place of a program's roots. pip reads the one of requests. */
export const ROOTS_VARIABLES = ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE"];
/** It names a file that adds to them. */
export const NODE_VARIABLE = "NODE_EXTRA_CA_CERTS";
export const APT_VARIABLE = "APT_CONFIG";
/** An npmrc's `cafile` hides Node's variable. This one hides a project's own `cafile`, so only secrets justify it. */
export const NPM_VARIABLE = "NPM_CONFIG_CAFILE";

export const TRUST_VARIABLES = [...ROOTS_VARIABLES, NODE_VARIABLE, APT_VARIABLE, NPM_VARIABLE];
