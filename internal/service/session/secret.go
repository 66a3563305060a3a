package session

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"

	"github.com/slipway/slipway/internal/openid"
)

// A secret is the value of a session's cookie. It finds the session's row, and decrypts it.
type secret string

func newSecret() secret { return secret(rand.Text()) }

func (s secret) id() []byte { return s.derive("id") }

// derive returns 32 bytes that tell nothing of the secret, or of those for another purpose.
func (s secret) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// cipher depends on the client, so that tokens never go to another provider after the configuration changes.
func (s secret) cipher(client *openid.Client) cipher.AEAD {
	block, _ := aes.NewCipher(s.derive("key " + client.Issuer + " " + client.ID)) // the key has a valid size
	aead, _ := cipher.NewGCMWithRandomNonce(block)                                // the block is AES
	return aead
}

func (s secret) seal(client *openid.Client, tokens openid.Tokens) []byte {
	plain, _ := json.Marshal(tokens) // only a year past 9999 fails, and then so does open
	return s.cipher(client).Seal(nil, nil, plain, nil)
}

func (s secret) open(client *openid.Client, sealed []byte) (tokens openid.Tokens, ok bool) {
	plain, err := s.cipher(client).Open(nil, nil, sealed, nil)
	ok = err == nil && json.Unmarshal(plain, &tokens) == nil
	return tokens, ok
}
