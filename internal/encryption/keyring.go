// Package encryption compresses and encrypts stored data with rotatable keys.
//
// A ciphertext is a format byte, the key ID, and a zstd frame encrypted with XChaCha20-Poly1305.
package encryption

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	aead "github.com/tink-crypto/tink-go/v2/aead/subtle"
	"github.com/tink-crypto/tink-go/v2/subtle"
)

// MinKeyLength is the minimum number of characters in a key.
const MinKeyLength = 32

const (
	formatVersion = 1
	idSize        = 8
	headerSize    = 1 + idSize
)

// ErrCorrupt means that a ciphertext was modified, truncated, or encrypted with different associated data.
var ErrCorrupt = errors.New("the stored value is corrupt or belongs to another record")

// UnknownKeyError means that a value was encrypted with a key that is not in the keyring.
type UnknownKeyError struct{ ID KeyID }

func (e *UnknownKeyError) Error() string {
	return fmt.Sprintf("the stored value is encrypted with the key %s, which this server lacks: "+
		"add that key to TERRACE_ENCRYPTION_KEY, after the newest and a comma", e.ID)
}

// KeyID identifies a key by 16 hex digits. It is not secret.
type KeyID string

// Keyring encrypts with its newest key and decrypts with any of its keys. It is safe for concurrent use.
type Keyring struct{ keys []key }

type key struct {
	secret string
	id     []byte
	cipher *aead.XChaCha20Poly1305
}

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder { return must(zstd.NewReader(nil)) })
)

// SplitKeys returns the keys in keyList, which are separated by commas or newlines.
func SplitKeys(keyList string) []string {
	var secrets []string
	for secret := range strings.FieldsFuncSeq(keyList, func(r rune) bool { return r == ',' || r == '\n' }) {
		if secret = strings.TrimSpace(secret); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// Parse parses keyList, newest key first. Any string of at least MinKeyLength characters is a valid key.
func Parse(keyList string) (*Keyring, error) {
	secrets := SplitKeys(keyList)
	if len(secrets) == 0 {
		return nil, errors.New("there is no key: make one with `openssl rand -hex 32`")
	}
	keys := make([]key, len(secrets))
	for i, secret := range secrets {
		if len(secret) < MinKeyLength {
			return nil, fmt.Errorf("key %d of %d has %d characters, and needs at least %d: make one with `openssl rand -hex 32`",
				i+1, len(secrets), len(secret), MinKeyLength)
		}
		keys[i] = key{secret: secret, id: deriveKey(secret, "id")[:idSize], cipher: must(aead.NewXChaCha20Poly1305(deriveKey(secret, "seal")))}
	}
	return &Keyring{keys: keys}, nil
}

// Encrypt compresses and encrypts data. associatedData identifies the value, such as "log 17". Decrypt requires the
// same string, so a value moved to another row cannot be decrypted.
func (k *Keyring) Encrypt(data []byte, associatedData string) ([]byte, error) {
	newestKey := k.keys[0]
	header := append([]byte{formatVersion}, newestKey.id...)
	body, err := newestKey.cipher.Encrypt(encoder().EncodeAll(data, nil), slices.Concat(header, []byte(associatedData)))
	if err != nil {
		return nil, fmt.Errorf("encrypt %s: %w", associatedData, err)
	}
	return append(header, body...), nil
}

// Decrypt reverses Encrypt. It fails with ErrCorrupt or an *UnknownKeyError.
func (k *Keyring) Decrypt(ciphertext []byte, associatedData string) ([]byte, error) {
	id, err := ParseKeyID(ciphertext)
	if err != nil {
		return nil, err
	}
	i := slices.Index(k.KeyIDs(), id)
	if i < 0 {
		return nil, &UnknownKeyError{ID: id}
	}
	compressed, err := k.keys[i].cipher.Decrypt(ciphertext[headerSize:], slices.Concat(ciphertext[:headerSize], []byte(associatedData)))
	if err != nil {
		return nil, ErrCorrupt
	}
	data, err := decoder().DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return data, nil
}

// KeyID returns the ID of the newest key, which Encrypt uses.
func (k *Keyring) KeyID() KeyID {
	return k.KeyIDs()[0]
}

// KeyIDs returns the IDs of all keys, newest first.
func (k *Keyring) KeyIDs() []KeyID {
	ids := make([]KeyID, len(k.keys))
	for i, key := range k.keys {
		ids[i] = KeyID(hex.EncodeToString(key.id))
	}
	return ids
}

// ParseKeyID returns the ID of the key that encrypted ciphertext.
func ParseKeyID(ciphertext []byte) (KeyID, error) {
	if len(ciphertext) < headerSize || ciphertext[0] != formatVersion {
		return "", ErrCorrupt
	}
	return KeyID(hex.EncodeToString(ciphertext[1:headerSize])), nil
}

// DeriveKey derives a 32-byte key for purpose, such as signing cookies, from the newest key.
func (k *Keyring) DeriveKey(purpose string) []byte {
	return deriveKey(k.keys[0].secret, "derived "+purpose)
}

func deriveKey(secret, label string) []byte {
	return must(subtle.ComputeHKDF("SHA256", []byte(secret), []byte("terrace"), []byte(label), 32))
}

// must panics on err. It is for calls that fail only on an invalid algorithm, size or option, which are constants here.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
