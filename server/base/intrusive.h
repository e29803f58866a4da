#pragma once

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>

// Containers that allocate nothing, and that an element leaves by itself when it is destroyed. The tag tells apart
// the hooks of an element that is in several.
namespace leveret {

template <typename Tag>
using ListHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <typename T, typename Tag = T>
using List =
    boost::intrusive::list<T, boost::intrusive::base_hook<ListHook<Tag>>, boost::intrusive::constant_time_size<false>>;

template <typename Tag>
using SetHook = boost::intrusive::set_base_hook<boost::intrusive::tag<Tag>, boost::intrusive::optimize_size<true>,
                                                boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <typename T, typename Tag, typename Less>
using OrderedSet =
    boost::intrusive::multiset<T, boost::intrusive::base_hook<SetHook<Tag>>, boost::intrusive::compare<Less>,
                               boost::intrusive::constant_time_size<false>>;

// Appends `element` unless it is already in a list of this kind.
template <typename AnyList>
void enlist(AnyList& list, typename AnyList::reference element) {
  if (AnyList::node_algorithms::inited(AnyList::value_traits::to_node_ptr(element))) list.push_back(element);
}

template <typename AnyList>
AnyList::reference take_first(AnyList& list) {
  auto& first = list.front();
  list.pop_front();
  return first;
}

}  // namespace leveret
