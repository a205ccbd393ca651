package web

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadCookie_RejectsExpiredOrRenamedCookie(t *testing.T) {
	t.Parallel()
	codec, w := cookieCodec{key: []byte("key")}, httptest.NewRecorder()
	require.NoError(t, writeCookie(codec, w, flowCookie, "value", time.Hour))
	cookie, r := w.Result().Cookies()[0], httptest.NewRequest(http.MethodGet, "/", nil)
	r.AddCookie(cookie)
	r.AddCookie(&http.Cookie{Name: sessionCookie, Value: cookie.Value})

	value, isValid := readCookie[string](codec, r, flowCookie, time.Now())
	assert.True(t, isValid)
	assert.Equal(t, "value", value)
	_, isValid = readCookie[string](codec, r, flowCookie, time.Now().Add(2*time.Hour))
	assert.False(t, isValid, "it has expired")
	_, isValid = readCookie[string](codec, r, sessionCookie, time.Now())
	assert.False(t, isValid, "it was signed for another purpose")
}
