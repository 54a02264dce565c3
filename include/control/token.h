/* The shared secret, and proofs of it that do not give it away. */
#pragma once

#include "base/json.h"

enum { TOKEN_BYTES_MAX = 4096 };

struct token {
	size_t length; /* 0: there is none */
	uint8_t bytes[TOKEN_BYTES_MAX];
};

/* A NULL path gives no token. White space and a byte-order mark around the secret are not part. */
int token_read(struct token *token, const char *path, struct error *err);

/* A secret for one job; none, in a build that could not prove it. */
void token_invent(struct token *token);

/* For handing such a secret on. Adopting leaves the token alone unless `json` holds one. */
json_t *token_to_json(const struct token *token);
void token_adopt(struct token *token, const json_t *json);

/* A fresh challenge. */
json_t *token_nonce(void);

/* HMAC-SHA-256 over the prover's role and both ends' challenges. */
json_t *token_proof(const struct token *token, const char *role, const char *client_nonce,
		    const char *server_nonce);
bool token_accepts(const struct token *token, const char *role, const char *client_nonce,
		   const char *server_nonce, const char *proof);
