package taint

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
)

// minEncodedLength is the length below which the encodings of a secret would match unrelated text.
const minEncodedLength = 8

// ListEncodings returns secret in the URL, hexadecimal and base64 encodings. For base64, it also returns the characters
// that depend only on secret at each alignment within a longer text.
func ListEncodings(secret string) []string {
	if len(secret) < minEncodedLength {
		return nil
	}
	const bytesPerGroup, bitsPerByte, bitsPerCharacter = 3, 8, 6
	encodings := []string{url.QueryEscape(secret), hex.EncodeToString([]byte(secret)), base64.StdEncoding.EncodeToString([]byte(secret))}
	for offset := range bytesPerGroup {
		text := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + secret))
		start, end := (offset*bitsPerByte+bitsPerCharacter-1)/bitsPerCharacter, (offset+len(secret))*bitsPerByte/bitsPerCharacter
		encodings = append(encodings, text[start:end])
	}
	return encodings
}
