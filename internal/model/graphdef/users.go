package graphdef

// A User is a node that takes a tensor, with the index of the input at which it does.
type User struct {
	Node  *Node
	Input int
}

// UsersOf returns the users of each tensor that the nodes take.
func UsersOf(nodes []*Node) map[Port][]User {
	users := map[Port][]User{}
	for _, n := range nodes {
		for i, input := range n.Inputs {
			users[input] = append(users[input], User{n, i})
		}
	}
	return users
}

// allUsers is [UsersOf] for a body's nodes. Few questions need it, so it is computed on demand.
func (b *Body) allUsers() map[Port][]User {
	if b.users == nil {
		b.users = UsersOf(b.Nodes)
	}
	return b.users
}
