package inspect

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// An index finds pods by label, address and port, without looking at each.
type index struct {
	pods []*pod // by namespace and name
	all  podSet
	// These save making a set for each step of a query.
	candidates, scratch podSet

	byLabel  map[label]*posting
	byPort   map[portRange]*posting // by each number and each name that they declare
	numbered []numberedPort         // by number
	// addressed is sorted, so that the pods in any prefix are a stretch of it.
	addressed []addressedPod
	byPrefix  map[netip.Prefix]*posting
}

// A label is one of a pod or of its namespace. With anyValue, it stands for all that have its key.
type label struct {
	key, value            string
	ofNamespace, anyValue bool
}

type numberedPort struct {
	ports portRange
	*posting
}

type addressedPod struct {
	address  netip.Addr
	position int
}

// A posting lists some pods. A long one also gets a set, which is then quicker to add and no larger.
type posting struct {
	positions []int
	set       podSet
}

func post[Key comparable](postings map[Key]*posting, key Key, position int) {
	p := postings[key]
	if p == nil {
		p = &posting{}
		postings[key] = p
	}
	p.positions = append(p.positions, position)
}

func (p *posting) addTo(s podSet) { p.apply(s, podSet.put, podSet.add) }

func (p *posting) removeFrom(s podSet) { p.apply(s, podSet.drop, podSet.remove) }

func (p *posting) apply(s podSet, one func(podSet, int), many func(podSet, podSet)) {
	switch {
	case p == nil:
	case len(p.positions) < len(s):
		for _, i := range p.positions {
			one(s, i)
		}
	default:
		if p.set == nil {
			p.set = make(podSet, len(s))
			for _, i := range p.positions {
				p.set.put(i)
			}
		}
		many(s, p.set)
	}
}

func newIndex(o *Objects) *index {
	x := &index{pods: slices.Clone(o.pods), byLabel: map[label]*posting{}, byPort: map[portRange]*posting{}, byPrefix: map[netip.Prefix]*posting{}}
	slices.SortFunc(x.pods, func(a, b *pod) int { return a.compare(b.ref) })
	x.all, x.candidates, x.scratch = x.where(func(*pod) bool { return true }), x.none(), x.none()
	for i, p := range x.pods {
		x.postLabels(i, p.labels, false)
		x.postLabels(i, o.namespaceLabels(p.namespace), true)
		for _, declared := range p.ports {
			post(x.byPort, portRange{protocol: declared.protocol, first: declared.number, last: declared.number}, i)
			if declared.name != "" {
				post(x.byPort, portRange{protocol: declared.protocol, name: declared.name}, i)
			}
		}
		for _, a := range p.addresses {
			x.addressed = append(x.addressed, addressedPod{a.Addr(), i})
		}
	}
	for ports, p := range x.byPort {
		if ports.name == "" {
			x.numbered = append(x.numbered, numberedPort{ports, p})
		}
	}
	slices.SortFunc(x.numbered, func(a, b numberedPort) int { return cmp.Compare(a.ports.first, b.ports.first) })
	slices.SortFunc(x.addressed, func(a, b addressedPod) int { return a.address.Compare(b.address) })
	return x
}

func (x *index) postLabels(position int, all labels.Set, ofNamespace bool) {
	for key, value := range all {
		post(x.byLabel, label{key: key, value: value, ofNamespace: ofNamespace}, position)
		post(x.byLabel, label{key: key, anyValue: true, ofNamespace: ofNamespace}, position)
	}
}

func (x *index) none() podSet { return make(podSet, (len(x.pods)+63)/64) }

// where looks at every pod, so it is not for use once per policy.
func (x *index) where(is func(*pod) bool) podSet {
	s := x.none()
	for i, p := range x.pods {
		if is(p) {
			s.put(i)
		}
	}
	return s
}

func (x *index) members(s podSet) iter.Seq[*pod] {
	return func(yield func(*pod) bool) {
		for i := range s.positions() {
			if !yield(x.pods[i]) {
				return
			}
		}
	}
}

// among yields the pods of s that are in any of the other sets, and works that out only when it is read.
func (x *index) among(s podSet, others ...podSet) iter.Seq[*pod] {
	return func(yield func(*pod) bool) {
		both := x.none()
		for _, other := range others {
			both.add(other)
		}
		both.keep(s)
		x.members(both)(yield)
	}
}

func (x *index) selected(by peerSelector) podSet {
	s := x.none()
	x.addSelected(s, by)
	return s
}

func (x *index) addSelected(s podSet, by peerSelector) {
	copy(x.candidates, x.all)
	x.narrow(x.candidates, by.namespaces, true)
	x.narrow(x.candidates, by.pods, false)
	s.add(x.candidates)
}

func (x *index) narrow(s podSet, selector labels.Selector, ofNamespace bool) {
	requirements, selects := selector.Requirements()
	if !selects {
		clear(s)
	}
	for _, r := range requirements {
		having, operator := x.scratch, r.Operator()
		clear(having)
		if operator == selection.Exists || operator == selection.DoesNotExist {
			x.byLabel[label{key: r.Key(), anyValue: true, ofNamespace: ofNamespace}].addTo(having)
		}
		for _, value := range r.ValuesUnsorted() {
			x.byLabel[label{key: r.Key(), value: value, ofNamespace: ofNamespace}].addTo(having)
		}
		if operator == selection.NotIn || operator == selection.DoesNotExist {
			s.remove(having)
		} else {
			s.keep(having)
		}
	}
}

// inBlocks returns the pods with an address in any of the blocks.
func (x *index) inBlocks(blocks []block) podSet {
	s := x.none()
	for _, b := range blocks {
		clear(x.scratch)
		x.inPrefix(b.cidr).addTo(x.scratch)
		for _, p := range b.except {
			x.inPrefix(p).removeFrom(x.scratch)
		}
		s.add(x.scratch)
	}
	return s
}

func (x *index) inPrefix(p netip.Prefix) *posting {
	if x.byPrefix[p] == nil {
		first := sort.Search(len(x.addressed), func(i int) bool { return !x.addressed[i].address.Less(p.Addr()) })
		for _, a := range x.addressed[first:] {
			if !p.Contains(a.address) {
				break
			}
			post(x.byPrefix, p, a.position)
		}
	}
	return x.byPrefix[p]
}

// declaring returns the pods whose containers declare a port in the range.
func (x *index) declaring(r portRange) podSet {
	s := x.none()
	if r.first == r.last && !r.wholeProtocol() {
		x.byPort[r].addTo(s)
		return s
	}
	first := sort.Search(len(x.numbered), func(i int) bool { return x.numbered[i].ports.first >= r.first })
	for _, n := range x.numbered[first:] {
		if r.last > 0 && n.ports.first > r.last {
			break
		}
		if n.ports.protocol == r.protocol {
			n.addTo(s)
		}
	}
	return s
}
