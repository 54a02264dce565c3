#include "model/unicode.h"

#include <stdlib.h>

enum encoding { UTF8, UTF16_LITTLE, UTF16_BIG };
enum { BYTE_ORDER_MARK = 0xfeff, REPLACEMENT = 0xfffd, DOS_END_OF_FILE = 0x1a };

struct source {
	const uint8_t *at, *end;
	enum encoding encoding;
};

/* Without a mark, UTF-16 shows in the zero half of its first character. */
static enum encoding detect(const uint8_t *bytes, size_t length)
{
	if (length < 2)
		return UTF8;
	if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
		return UTF16_LITTLE;
	if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
		return UTF16_BIG;
	return UTF8;
}

static uint32_t take_utf16_unit(struct source *source)
{
	const uint8_t *at = source->at;

	if (source->end - at < 2) {
		source->at = source->end;
		return REPLACEMENT;
	}
	source->at += 2;
	return source->encoding == UTF16_BIG ? at[0] << 8 | at[1] : at[1] << 8 | at[0];
}

static uint32_t take_utf16(struct source *source)
{
	uint32_t high = take_utf16_unit(source);
	struct source ahead = *source;
	uint32_t low = take_utf16_unit(&ahead);

	if (high >> 11 != 0xd800 >> 11)
		return high;
	if (high >= 0xdc00 || low >> 10 != 0xdc00 >> 10)
		return REPLACEMENT;
	*source = ahead;
	return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}

/* Windows-1252 is Latin-1 with quotes and dashes where that has controls. */
static uint32_t from_windows(uint8_t byte)
{
	static const uint16_t punctuation[] = { 0x2018, 0x2019, 0x201c, 0x201d,
						0x2022, 0x2013, 0x2014 };

	if (byte >= 0x91 && byte <= 0x97)
		return punctuation[byte - 0x91];
	return byte >= 0x80 && byte < 0xa0 ? REPLACEMENT : byte;
}

static uint32_t take_utf8(struct source *source)
{
	const uint8_t *at = source->at++;
	ptrdiff_t length = *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
	uint32_t code = *at & (0x7fU >> length);

	if (*at < 0xc2 || *at > 0xf4 || source->end - at < length)
		return from_windows(*at);
	for (ptrdiff_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return from_windows(*at);
		code = code << 6 | (at[i] & 0x3f);
	}
	source->at = at + length;
	return code < 0x80 ? REPLACEMENT : code;
}

/* What word processors and web pages put in place of the characters that were typed. */
static uint32_t plain(uint32_t code)
{
	if (code == '\t' || code == '\f' || code == 0xa0 || code == 0x202f || code == 0x3000 ||
	    (code >= 0x2000 && code <= 0x200a))
		return ' ';
	if (code == 0x85 || code == 0x2028 || code == 0x2029)
		return '\n';
	if (code >= 0x2010 && code <= 0x2013)
		return '-';
	if (code == 0x2018 || code == 0x2019)
		return '\'';
	return code >= 0x201c && code <= 0x201e ? '"' : code;
}

static char *put_utf8(char *to, uint32_t code)
{
	int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;

	*to++ = (char)(more ? 0xff80U >> more | code >> 6 * more : code);
	while (more--)
		*to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return to;
}

static char *decode(const void *bytes, size_t length, bool makes_plain, struct error *err)
{
	struct source source = { bytes, (const uint8_t *)bytes + length, detect(bytes, length) };
	char *text = malloc(3 * length + 1), *to = text;

	if (!text) {
		error_describe(err, STATUS_ERROR, "out of memory");
		return NULL;
	}
	for (uint32_t previous = 0, code; source.at < source.end; previous = code) {
		code = source.encoding == UTF8 ? take_utf8(&source) : take_utf16(&source);
		if (!code) {
			free(text);
			error_describe(err, STATUS_USAGE, "is not a text file; save it as UTF-8");
			return NULL;
		}
		if (code != BYTE_ORDER_MARK && code != 0x200b && code != DOS_END_OF_FILE &&
		    (code != '\n' || previous != '\r'))
			to = put_utf8(to, code == '\r' ? '\n' : makes_plain ? plain(code) : code);
	}
	*to = '\0';
	return text;
}

char *unicode_decode(const void *bytes, size_t length, struct error *err)
{
	return decode(bytes, length, false, err);
}

char *unicode_decode_plain(const void *bytes, size_t length, struct error *err)
{
	return decode(bytes, length, true, err);
}
