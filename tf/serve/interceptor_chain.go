package serve

import (
	"context"
	"slices"
)

// ChainInterceptors returns an [Interceptor] that calls several, nested like HTTP
// middleware. Begin and BeforeRun go from first to last and stop at a refusal. AfterRun
// and End go from last to first, and reach only those whose Begin was called. So
// put traces and logs before a check of credentials, and they see its refusals.
//
// Each gets the context that its own Begin returned. Nil interceptors are left
// out, and the result is nil if none remains.
func ChainInterceptors(interceptors ...Interceptor) Interceptor {
	members := slices.DeleteFunc(slices.Clone(interceptors), func(i Interceptor) bool { return i == nil })
	switch len(members) {
	case 0:
		return nil
	case 1:
		return members[0]
	}
	c := &chain{members}
	for _, member := range members {
		if _, timesRuns := member.(RunInterceptor); timesRuns {
			return runChain{c}
		}
	}
	return c
}

// A chain is also the context key of a request's list of contexts, which has one for each member that has begun.
type chain struct{ members []Interceptor }

func (c *chain) Begin(ctx context.Context, request Request) (_ context.Context, err error) {
	begun := make([]context.Context, 0, len(c.members))
	returned := false
	defer func() {
		if !returned { // A member has panicked, so nobody will call End.
			c.end(begun, request, errNoOutcome)
		}
	}()
	for _, member := range c.members {
		var next context.Context
		if next, err = member.Begin(ctx, request); next != nil {
			ctx = next
		}
		begun = append(begun, ctx)
		if err != nil {
			break
		}
	}
	returned = true
	return context.WithValue(ctx, c, begun), err
}

func (c *chain) begun(ctx context.Context) []context.Context {
	begun, _ := ctx.Value(c).([]context.Context)
	return begun
}

func (c *chain) BeforeRun(ctx context.Context, request Request) error {
	for i, own := range c.begun(ctx) {
		if err := c.members[i].BeforeRun(own, request); err != nil {
			return err
		}
	}
	return nil
}

func (c *chain) End(ctx context.Context, request Request, err error) {
	c.end(c.begun(ctx), request, err)
}

// end defers its calls, which reverses their order and makes them all even if one panics.
func (c *chain) end(begun []context.Context, request Request, err error) {
	for i, own := range begun {
		defer c.members[i].End(own, request, err)
	}
}

// A runChain is a chain that has a [RunInterceptor]. Other chains spare their requests the timing.
type runChain struct{ *chain }

func (c runChain) AfterRun(ctx context.Context, request Request, run Run) {
	for i, own := range slices.Backward(c.begun(ctx)) {
		if member, timesRuns := c.members[i].(RunInterceptor); timesRuns {
			member.AfterRun(own, request, run)
		}
	}
}
