from stretto import Backend, hookimpl, on_use


@hookimpl
def stretto_backends() -> list[Backend]:
    return [Backend("script", on_use("stretto_script.player:connect"), setup="try it with no key: stretto demo")]
