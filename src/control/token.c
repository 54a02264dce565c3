#include "control/token.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#ifdef HAVE_LIBCRYPTO
#include <openssl/hmac.h>
#endif

#include "base/system.h"

enum { NONCE_BYTES = 16, INVENTED_BYTES = 32 };

static void trim(struct token *token)
{
	size_t start = token->length >= 3 && !memcmp(token->bytes, "\xef\xbb\xbf", 3) ? 3 : 0;

	while (start < token->length && isspace(token->bytes[start]))
		start++;
	while (start < token->length && isspace(token->bytes[token->length - 1]))
		token->length--;
	token->length -= start;
	memmove(token->bytes, token->bytes + start, token->length);
}

int token_read(struct token *token, const char *path, struct error *err)
{
	token->length = 0;
	if (!path)
		return 0;
#ifndef HAVE_LIBCRYPTO
	return error_usage(err, "--token-file needs libcrypto, and this fabperf was built without");
#endif
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, token->bytes, sizeof(token->bytes));
	int cause = errno;

	if (fd >= 0)
		close(fd);
	if (got < 0)
		return error_usage(err, "--token-file: cannot read %s: %s", path, strerror(cause));
	if (got == TOKEN_BYTES_MAX)
		return error_usage(err, "--token-file: %s must be shorter than %d bytes", path,
				   TOKEN_BYTES_MAX);
	token->length = (size_t)got;
	trim(token);
	if (!token->length)
		return error_usage(err,
				   "--token-file: %s is empty; make one with "
				   "head -c 32 /dev/urandom | base64",
				   path);
	return 0;
}

void token_invent(struct token *token)
{
	token->length = 0;
#ifdef HAVE_LIBCRYPTO
	token->length = INVENTED_BYTES;
	system_random(token->bytes, token->length);
#endif
}

json_t *token_to_json(const struct token *token)
{
	return json_hex(token->bytes, token->length);
}

void token_adopt(struct token *token, const json_t *json)
{
	size_t length = sizeof(token->bytes);

	if (json_read_hex(json, token->bytes, &length))
		token->length = length;
}

json_t *token_nonce(void)
{
	uint8_t nonce[NONCE_BYTES];

	system_random(nonce, sizeof(nonce));
	return json_hex(nonce, sizeof(nonce));
}

json_t *token_proof(const struct token *token, const char *role, const char *client_nonce,
		    const char *server_nonce)
{
#ifdef HAVE_LIBCRYPTO
	struct text subject =
		text_format("fabperf %s %.40s %.40s", role, client_nonce, server_nonce);
	uint8_t digest[EVP_MAX_MD_SIZE];
	unsigned length;

	if (HMAC(EVP_sha256(), token->bytes, (int)token->length, (const uint8_t *)subject.s,
		 strlen(subject.s), digest, &length))
		return json_hex(digest, length);
#else
	(void)token, (void)role, (void)client_nonce, (void)server_nonce;
#endif
	return NULL;
}

bool token_accepts(const struct token *token, const char *role, const char *client_nonce,
		   const char *server_nonce, const char *proof)
{
	json_t *expected = token_proof(token, role, client_nonce, server_nonce);
	bool comparable = expected && strlen(proof) == json_string_length(expected);
	int difference = !comparable;

	for (size_t i = 0; comparable && proof[i]; i++) /* in constant time */
		difference |= proof[i] ^ json_string_value(expected)[i];
	json_decref(expected);
	return !difference;
}
