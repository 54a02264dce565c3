#include "spec/unicode.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>

#include "base/list.h"

enum { BYTE_ORDER_MARK = 0xfeff, ZERO_WIDTH_SPACE = 0x200b, DOS_END_OF_FILE = 0x1a };
enum { REPLACEMENT = 0xfffd, LAST_CHARACTER = 0x10ffff };

struct source {
	char *at;
	size_t left;
	const char *utf16; /* or NULL, for UTF-8 */
	iconv_t unicode, windows;
};

/* Without a mark, UTF-16 shows in the zero half of its first character. */
static const char *utf16_order(const uint8_t *bytes, size_t length)
{
	if (length < 2)
		return NULL;
	if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
		return "UTF-16LE";
	return (bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]) ? "UTF-16BE"
										 : NULL;
}

/* glibc's UTF-8 goes on past the last character, into what can only be Windows-1252. */
static bool take_with(iconv_t converter, struct source *source, wchar_t *code)
{
	struct source rest = *source;
	size_t room = sizeof(*code);

	iconv(converter, &rest.at, &rest.left, &(char *){ (char *)code }, &room);
	if (room || *code > LAST_CHARACTER)
		return false;
	*source = rest;
	return true;
}

/* A byte that is not UTF-8 is Windows-1252, since one file may have been through two editors. */
static wchar_t take(struct source *source)
{
	size_t invalid = source->utf16 ? MIN(source->left, 2) : 1;
	wchar_t code = 0;

	/* A topology may have 64 MiB, and iconv is slow for one character. */
	if (!source->utf16 && isascii(*source->at)) {
		source->left--;
		return *source->at++;
	}
	if (take_with(source->unicode, source, &code) ||
	    (!source->utf16 && take_with(source->windows, source, &code)))
		return code;
	source->at += invalid;
	source->left -= invalid;
	return REPLACEMENT;
}

/* What word processors and web pages put in place of the characters that were typed. */
static wchar_t plain(wchar_t code)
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

static int recode(struct source *source, iconv_t utf8, char *to, bool makes_plain,
		  struct error *err)
{
	size_t room = 3 * source->left;

	if ((intptr_t)source->unicode == -1)
		return error_usage(err, "this system's iconv cannot read it; save it as UTF-8");
	for (wchar_t previous = 0, code; source->left; previous = code) {
		if (!(code = take(source)))
			return error_usage(err, "is not a text file; save it as UTF-8");

		wchar_t kept = code == '\r' ? '\n' : makes_plain ? plain(code) : code;

		if (code == BYTE_ORDER_MARK || code == ZERO_WIDTH_SPACE ||
		    code == DOS_END_OF_FILE || (code == '\n' && previous == '\r'))
			continue;
		if (isascii(kept))
			*to++ = (char)kept;
		else
			iconv(utf8, &(char *){ (char *)&kept }, &(size_t){ sizeof(kept) }, &to,
			      &room);
	}
	return 0;
}

static char *decode(const void *bytes, size_t length, bool makes_plain, struct error *err)
{
	const char *utf16 = utf16_order(bytes, length);
	struct source source = { (char *)bytes, length, utf16,
				 iconv_open("WCHAR_T", utf16 ? utf16 : "UTF-8"),
				 iconv_open("WCHAR_T", "CP1252") };
	iconv_t utf8 = iconv_open("UTF-8", "WCHAR_T");
	char *text = allocate(length + 1, 3); /* a byte becomes at most three */

	if (recode(&source, utf8, text, makes_plain, err)) {
		free(text);
		text = NULL;
	}
	iconv_close(source.unicode);
	iconv_close(source.windows);
	iconv_close(utf8);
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
