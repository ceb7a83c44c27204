from mnist_app.workspace.commands.canvas_commands import show_example

LEFT, RIGHT = ((10, 10), (10, 200)), ((100, 10), (100, 200))


def test_undo_steps_back_through_strokes_clears_and_images(client):
    for stroke in LEFT, RIGHT:
        client.send_command("addStroke", stroke)
    first, second = (client.dispatch(show_example, index=index).canvas.content.image for index in (0, 1))
    client.send_command("addStroke", RIGHT)
    client.send_command("clearCanvas")
    client.send_command("clearCanvas")
    contents = []
    for _ in range(7):
        client.send_command("undoCanvasEdit")
        contents.append(client.state.canvas.content)
    assert contents[:3] == [((RIGHT,), None), ((), second), ((), first)]
    assert contents[3:] == [((LEFT, RIGHT), None), ((LEFT,), None), ((), None), ((), None)]
