"""Gives a Keras layer or a `tf.Module` tensors in place of its variables, for a while."""

import contextlib
import sys
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from gradvet._native import Unsupported


def is_layer(value: object) -> bool:
    return "keras" in sys.modules and isinstance(value, sys.modules["keras"].layers.Layer)


def trainable(value: Any) -> dict[str, Any] | None:
    """The trainable variables by name, if `value` is a layer or a module."""
    if is_layer(value):
        if not value.built:
            raise ValueError(f"the layer `{value.name}` is not built yet: call it once first")
        named = [(it.path, it.value) for it in value.trainable_variables]
    elif isinstance(value, tf.Module):
        named = [(it.name.removesuffix(":0"), it) for it in value.trainable_variables]
    else:
        return None
    names = [name for name, _ in named]
    return {n if names.count(n) == 1 else f"{n}_{at}": x for at, (n, x) in enumerate(named)}


def install(module: Any, parameters: Mapping[str, Any], undo: contextlib.ExitStack) -> None:
    """Puts `parameters` in the place of the trainable variables, until `undo` unwinds."""
    pairs = list(zip(module.trainable_variables, parameters.values(), strict=True))
    (install_in_layer if is_layer(module) else install_in_module)(module, pairs, undo)


def install_in_layer(layer: Any, pairs: list[Any], undo: contextlib.ExitStack) -> None:
    keras = sys.modules["keras"]
    wider = {old.dtype: new.dtype.name for old, new in pairs if old.dtype != new.dtype.name}
    # A layer casts its inputs and its variables to the dtypes that it was built with.
    for part in layer._flatten_layers() if wider else ():
        if part.variable_dtype in wider:
            undo.callback(vars(part).update, _dtype_policy=part.dtype_policy)
            vars(part)["_dtype_policy"] = keras.DTypePolicy(wider[part.variable_dtype])
    known = {id(old) for old, _ in pairs}
    state = [(it, tf.convert_to_tensor(it.value)) for it in layer.variables if id(it) not in known]
    for variable in layer.variables:
        if variable.dtype in wider:
            undo.callback(vars(variable).update, _dtype=variable.dtype)
            variable._dtype = wider[variable.dtype]
    state = [(variable, tf.cast(value, variable.dtype)) for variable, value in state]
    scope = undo.enter_context(keras.StatelessScope([*pairs, *state]))
    for part in layer._flatten_layers() if wider else ():
        for seed in (it.state for it in part._seed_generators):
            undo.callback(refuse_draws, scope, seed, scope.get_current_value(seed))


def refuse_draws(scope: Any, seed: Any, before: Any) -> None:
    if scope.get_current_value(seed) is not before:
        raise Unsupported("the layer draws other random numbers in another dtype")


def install_in_module(module: Any, pairs: list[Any], undo: contextlib.ExitStack) -> None:
    swaps = {id(old): new for old, new in pairs}
    for variable in module.variables:
        if id(variable) not in swaps:
            undo.callback(variable.assign, tf.convert_to_tensor(variable))
    for part in [module, *module.submodules]:
        for name, held in list(vars(part).items()):
            if not name.startswith("_self_") and any(id(x) in swaps for x in tf.nest.flatten(held)):
                undo.callback(vars(part).__setitem__, name, held)
                vars(part)[name] = tf.nest.map_structure(lambda x: swaps.get(id(x), x), held)
