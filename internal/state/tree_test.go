package state

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTheTreeAgreesWithAMapAndLeavesEarlierRootsAlone(t *testing.T) {
	t.Parallel()
	s := shelf[int, int]{compare: cmp.Compare[int]}
	for seed := range uint64(6) {
		random, root, plain := rand.New(rand.NewPCG(seed, 0)), Empty(), map[int]int{}
		earlier := map[*Root]map[int]int{}
		for round := range 120 {
			tx, grows := root.begin(KindPlan, time.Time{}), round/20%2 == 0
			for i := range 1 + random.IntN(1500) {
				key := random.IntN(6000)
				if seed%2 == 0 {
					key = (round*300 + i) % 6000
				}
				if grows && random.IntN(5) > 0 {
					if old := s.set(tx, key, round+1); old != plain[key] {
						t.Fatalf("seed %d: setting %d replaced %d, want %d", seed, key, old, plain[key])
					}
					plain[key] = round + 1
				} else if plain[key] != 0 {
					s.remove(tx, key)
					delete(plain, key)
				}
			}
			if root = tx.Root; round%7 == 0 {
				earlier[root] = maps.Clone(plain)
			}
		}
		for root, plain := range earlier {
			from := random.IntN(6000)
			var got []int
			s.ascend(s.top(root), &from, func(key, value int) bool {
				got = append(got, key)
				return value == plain[key]
			})
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(plain)), func(key int) bool { return key < from })
			if !slices.Equal(got, want) || s.tree(root).len != len(plain) {
				t.Fatalf("seed %d, revision %d: %d of %d entries from %d, want %d of %d", seed, root.revision, len(got), s.tree(root).len, from, len(want), len(plain))
			}
			for key := range 6000 {
				if value := s.get(root, key); value != plain[key] {
					t.Fatalf("seed %d, revision %d: %d holds %d, want %d", seed, root.revision, key, value, plain[key])
				}
			}
		}
	}
}
