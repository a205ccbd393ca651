package encryption_test

import (
	"bytes"
	"encoding/hex"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/encryption"
)

const (
	oldKey = "an old key of thirty-two or more signs"
	newKey = "0123456789abcdef0123456789abcdef"
)

func mustParse(t *testing.T, keyList string) *encryption.Keyring {
	t.Helper()
	keys, err := encryption.Parse(keyList)
	require.NoError(t, err)
	return keys
}

func mustEncrypt(t *testing.T, keys *encryption.Keyring, data string) []byte {
	t.Helper()
	value, err := keys.Encrypt([]byte(data), "log 1")
	require.NoError(t, err)
	return value
}

func mustDecrypt(t *testing.T, keys *encryption.Keyring, value []byte) string {
	t.Helper()
	data, err := keys.Decrypt(value, "log 1")
	require.NoError(t, err)
	return string(data)
}

func TestKeyring_RoundTrip(t *testing.T) {
	t.Parallel()
	keys := mustParse(t, newKey)
	log := strings.Repeat("terraform_data.app: Still creating...\n", 100_000)
	for _, data := range []string{"", "\x00", "hunter2", log} {
		assert.Equal(t, data, mustDecrypt(t, keys, mustEncrypt(t, keys, data)))
	}
	assert.Less(t, len(mustEncrypt(t, keys, log)), len(log)/100)
	first, second := mustEncrypt(t, keys, "hunter2"), mustEncrypt(t, keys, "hunter2")
	assert.False(t, bytes.Contains(first, []byte("hunter2")))
	assert.NotEqual(t, first, second)
}

// Existing databases contain values in this format, so every later version must decrypt it.
func TestDecrypt_FormatIsStable(t *testing.T) {
	t.Parallel()
	value, err := hex.DecodeString("0125dc0717f0fd6b486c7a9494a8f1d1bc86b09c72320ade29a20581038674f00a0df35a7a7d1b7372ff16f799e70d0b2bb405aeea23b4f1b3df49a7643d")
	require.NoError(t, err)
	assert.Equal(t, "kept", mustDecrypt(t, mustParse(t, newKey), value))
}

func TestDecrypt_DetectsCorruption(t *testing.T) {
	t.Parallel()
	keys := mustParse(t, newKey)
	value := mustEncrypt(t, keys, "a plan")
	_, err := keys.Decrypt(value, "log 2")
	require.ErrorIs(t, err, encryption.ErrCorrupt)
	for i := range value {
		_, err := keys.Decrypt(value[:i], "log 1")
		require.ErrorIs(t, err, encryption.ErrCorrupt, "truncated at %d", i)
		corruptValue := slices.Clone(value)
		corruptValue[i] ^= 1
		_, err = keys.Decrypt(corruptValue, "log 1")
		require.Error(t, err, "flipped at %d", i)
	}
}

func TestKeyring_Rotation(t *testing.T) {
	t.Parallel()
	oldKeyring, newKeyring := mustParse(t, oldKey), mustParse(t, newKey)
	value := mustEncrypt(t, oldKeyring, "a plan")
	for _, separator := range []string{",", " , ", "\r\n"} {
		bothKeys := mustParse(t, newKey+separator+oldKey+"\n")
		assert.Equal(t, "a plan", mustDecrypt(t, bothKeys, value))
		assert.Equal(t, "next", mustDecrypt(t, newKeyring, mustEncrypt(t, bothKeys, "next")))
		assert.Equal(t, []encryption.KeyID{newKeyring.KeyID(), oldKeyring.KeyID()}, bothKeys.KeyIDs())
		assert.Equal(t, newKeyring.DeriveKey("cookies"), bothKeys.DeriveKey("cookies"))
	}
	id, err := encryption.ParseKeyID(value)
	require.NoError(t, err)
	assert.Equal(t, oldKeyring.KeyID(), id)

	_, err = newKeyring.Decrypt(value, "log 1")
	assert.Equal(t, &encryption.UnknownKeyError{ID: id}, err)
	assert.NotEqual(t, newKeyring.DeriveKey("cookies"), oldKeyring.DeriveKey("cookies"))
	assert.NotEqual(t, newKeyring.DeriveKey("cookies"), newKeyring.DeriveKey("links"))
}

func TestParse_RejectsInvalidKeys(t *testing.T) {
	t.Parallel()
	_, err := encryption.Parse(" , ")
	require.ErrorContains(t, err, "there is no key")
	_, err = encryption.Parse(newKey + ",hunter2")
	require.EqualError(t, err, "key 2 of 2 has 7 characters, and needs at least 32: make one with `openssl rand -hex 32`")
}

func TestLoad_GeneratesKeyOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := encryption.Load(newKey, dir)
	require.NoError(t, err)
	require.NoFileExists(t, encryption.KeyFile(dir))

	var group sync.WaitGroup
	keyrings := make([]*encryption.Keyring, 4)
	for i := range keyrings {
		group.Go(func() { keyrings[i], _ = encryption.Load("", dir) })
	}
	group.Wait()
	value := mustEncrypt(t, keyrings[0], "a plan")
	for _, keys := range keyrings {
		assert.Equal(t, "a plan", mustDecrypt(t, keys, value))
	}
	info, err := os.Stat(encryption.KeyFile(dir))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	explicitKeys, err := encryption.Load(newKey, dir)
	require.NoError(t, err)
	assert.Equal(t, mustParse(t, newKey).KeyID(), explicitKeys.KeyID())
	assert.Equal(t, "a plan", mustDecrypt(t, explicitKeys, value))

	require.NoError(t, os.Truncate(encryption.KeyFile(dir), 0))
	_, err = encryption.Load("", dir)
	require.ErrorContains(t, err, "restore it from a backup")
}
