from stretto import Backend, Model, Scope, hookimpl


@hookimpl
def stretto_backends() -> list[Backend]:
    return [Backend("script", _connect, setup="try it with no key: stretto demo")]


def _connect(scope: Scope, file: str) -> Model:
    from stretto_script.player import Player

    return Model(Player(scope, file).complete, priced=True)
