/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * File names, for the BPF programs and the daemon alike.
 *
 * Names are handled eight bytes at a time, which keeps the loops short enough
 * for the verifier.
 */
#ifndef SDCARD_NAME_H
#define SDCARD_NAME_H

#include <linux/types.h>
#include <stdbool.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "names are read as little-endian words"
#endif

/* Soong strips what a loader needs to link BPF subprograms */
#define __sdcard_inline		inline __attribute__((__always_inline__))

#define SDCARD_NAME_WORDS	32
#define SDCARD_EACH_BYTE(b)	(0x0101010101010101ULL * (b))

/* At most 255 bytes, followed by zeroes to the end of the next word */
struct sdcard_name {
	union {
		__u64 words[SDCARD_NAME_WORDS];
		char bytes[SDCARD_NAME_WORDS * 8];
	};
	__u32 len;
};

/* Turn A-Z into a-z in each byte */
static __sdcard_inline __u64 sdcard_fold(__u64 word)
{
	__u64 low = word & SDCARD_EACH_BYTE(0x7f);
	__u64 from_a = low + SDCARD_EACH_BYTE(0x80 - 'A');
	__u64 past_z = low + SDCARD_EACH_BYTE(0x7f - 'Z');

	return word | (from_a & ~past_z & ~word & SDCARD_EACH_BYTE(0x80)) >> 2;
}

static __sdcard_inline bool sdcard_name_equals(const struct sdcard_name *name,
					       const char *text, __u32 len)
{
	__u64 first = 0, second = 0;
	__u32 i;

	for (i = 0; i < len && i < 8; i++)
		first |= (__u64)text[i] << 8 * i;
	for (i = 8; i < len; i++)
		second |= (__u64)text[i] << 8 * (i - 8);
	return name->len == len && sdcard_fold(name->words[0]) == first &&
	       (len <= 8 || sdcard_fold(name->words[1]) == second);
}

/* Ignores ASCII case.  @literal is lower case, and 16 bytes at most. */
#define sdcard_name_is(name, literal) \
	sdcard_name_equals(name, literal, sizeof(literal) - 1)

/*
 * A plain name can only reach a file that is called the same but for ASCII
 * case.  Any other may be an alias: Unicode folding drops and replaces code
 * points, and FAT has short names and ignores trailing dots and spaces.
 */
static __sdcard_inline bool sdcard_name_is_plain(const struct sdcard_name *name)
{
	char last = name->bytes[(name->len - 1) % sizeof(name->bytes)];
	__u64 odd = 0;
	__u32 i;

	for (i = 0; i < SDCARD_NAME_WORDS && i * 8 < name->len; i++) {
		/* Adding two sets the top bit of '~' and of DEL */
		odd |= name->words[i] | (name->words[i] + SDCARD_EACH_BYTE(2));
	}
	return !(odd & SDCARD_EACH_BYTE(0x80)) && last != '.' && last != ' ';
}

/* Nonzero if a byte of @word is below @limit, which is at most 0x80 */
static __sdcard_inline __u64 sdcard_any_below(__u64 word, __u8 limit)
{
	return (word - SDCARD_EACH_BYTE(limit)) & ~word & SDCARD_EACH_BYTE(0x80);
}

#define sdcard_any_is(word, byte) \
	sdcard_any_below((word) ^ SDCARD_EACH_BYTE(byte), 1)

/* MediaProvider refuses names with characters that FAT cannot store */
static __sdcard_inline bool sdcard_name_fits_fat(const struct sdcard_name *name)
{
	__u64 bad = 0;
	__u32 i;

	for (i = 0; i < SDCARD_NAME_WORDS && i * 8 < name->len; i++) {
		__u32 left = name->len - i * 8;
		__u64 word = name->words[i];

		/* The zeroes after the name are no control characters */
		if (left < 8)
			word |= SDCARD_EACH_BYTE('a') << 8 * left;
		bad |= sdcard_any_below(word, ' ') | sdcard_any_is(word, 0x7f) |
		       sdcard_any_is(word, '"') | sdcard_any_is(word, '*') |
		       sdcard_any_is(word, ':') | sdcard_any_is(word, '<') |
		       sdcard_any_is(word, '>') | sdcard_any_is(word, '?') |
		       sdcard_any_is(word, '\\') | sdcard_any_is(word, '|');
	}
	return !bad;
}

/* The value of up to five digits with no leading zero, or -1 */
static __sdcard_inline int sdcard_name_number(const struct sdcard_name *name)
{
	__u64 word = name->words[0];
	int number = 0;
	__u32 i;

	if (!name->len || name->len > 5 ||
	    (name->len > 1 && (word & 0xff) == '0'))
		return -1;

	for (i = 0; i < name->len; i++, word >>= 8) {
		__u8 digit = (word & 0xff) - '0';

		if (digit > 9)
			return -1;
		number = number * 10 + digit;
	}
	return number;
}

static __sdcard_inline __u64 sdcard_rotate(__u64 word, int bits)
{
	return word << bits | word >> (64 - bits);
}

static __sdcard_inline void sdcard_sip_round(__u64 *v)
{
	v[0] += v[1];
	v[2] += v[3];
	v[1] = sdcard_rotate(v[1], 13) ^ v[0];
	v[3] = sdcard_rotate(v[3], 16) ^ v[2];
	v[0] = sdcard_rotate(v[0], 32) + v[3];
	v[2] += v[1];
	v[1] = sdcard_rotate(v[1], 17) ^ v[2];
	v[3] = sdcard_rotate(v[3], 21) ^ v[0];
	v[2] = sdcard_rotate(v[2], 32);
}

/*
 * SipHash-2-4.  An app chooses its own package name, so only a keyed hash keeps
 * it from choosing one that collides with another's.
 */
static __sdcard_inline __u64 sdcard_name_hash(const struct sdcard_name *name,
					      const __u64 *key, bool fold_case)
{
	__u64 v[4] = {
		key[0] ^ 0x736f6d6570736575ULL, key[1] ^ 0x646f72616e646f6dULL,
		key[0] ^ 0x6c7967656e657261ULL, key[1] ^ 0x7465646279746573ULL,
	};
	__u32 last = name->len / 8;
	__u32 i;

	for (i = 0; i < SDCARD_NAME_WORDS && i <= last; i++) {
		__u64 word = name->words[i];

		if (fold_case)
			word = sdcard_fold(word);
		if (i == last)
			word |= (__u64)name->len << 56;
		v[3] ^= word;
		sdcard_sip_round(v);
		sdcard_sip_round(v);
		v[0] ^= word;
	}

	v[2] ^= 0xff;
	for (i = 0; i < 4; i++)
		sdcard_sip_round(v);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

#endif /* SDCARD_NAME_H */
