package shim

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServer_RejectsWrongToken(t *testing.T) {
	var callCount atomic.Int32
	server, err := Listen(t.Context(), Handler{Call: func(_ context.Context, call Call) Reply {
		callCount.Add(1)
		return Reply{Stdout: call.Dir}
	}})
	require.NoError(t, err)
	defer server.Close()
	req := request{Call: &Call{Dir: "/unit"}}

	t.Setenv(AddressVariable, server.Address())
	resp, err := sendRequest(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, "/unit", resp.Reply.Stdout)

	token, address, _ := strings.Cut(server.Address(), "@")
	t.Setenv(AddressVariable, strings.Repeat("A", len(token))+"@"+address)
	_, err = sendRequest(t.Context(), req)
	require.Error(t, err)
	assert.EqualValues(t, 1, callCount.Load())
}
